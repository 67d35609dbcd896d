#!/bin/sh
# Folds, nesting and confirming runs with curl and awk alone. It finds the one column of
# breast_cancer.csv that best tells the classes apart, and an honest estimate of its accuracy.
#
#   export TENFOLD_TOKEN=$(openssl rand -hex 32)
#   tenfold serve &
#   sh examples/folds.sh
#
# Any number of copies may run at once: each fold of each trial is handed out by itself.
set -eu

folds=3 outer_folds=3
study=/studies/curl-folds

# api PATH [CURL OPTION]...: the token goes through standard input, where other users cannot see it.
api() {
  path=$1 && shift
  curl --silent --show-error --fail --retry 8 --retry-connrefused --header @- "$@" \
    "${TENFOLD_URL:-http://127.0.0.1:8000}/v1$path" <<END
Authorization: Bearer ${TENFOLD_TOKEN:?"set it to the server's token"}
END
}

# field NAME: a number, word or null from the last suggestion.
field() { printf '%s\n' "$asked" | sed -n "s/.*\"$1\":\"*\([^\",}]*\).*/\1/p"; }

# score COLUMN FOLD OUTER PURPOSE: the accuracy of choosing the class whose mean is nearer.
score() {
  LC_ALL=C awk -F, -v column="$1" -v fold="$2" -v outer="$3" -v purpose="$4" \
    -v folds=$folds -v outer_folds=$outer_folds '
    BEGIN { srand(1 + int(fold / folds)) }  # confirming runs go on from the last fold: new splits
    NR > 1 {
      is_test = int(rand() * folds) == fold % folds
      is_outer_test = outer != "null" && NR % outer_folds == outer
      if (purpose == "outer") is_test = is_outer_test
      else if (is_outer_test) next  # a search inside an outer fold never sees its test rows
      if (is_test) { x[++n] = $column; y[n] = $NF + 0 } else { sum[$NF + 0] += $column; count[$NF + 0]++ }
    }
    END {
      for (i = 1; i <= n; i++)
        right += ((x[i] - sum[1] / count[1]) ^ 2 < (x[i] - sum[0] / count[0]) ^ 2) == y[i]
      printf "%.17g", right / n
    }' "$(dirname "$0")/breast_cancer.csv"
}

api /studies --data '{
  "name": "curl-folds",
  "direction": "maximize",
  "space": {"column": {"type": "categorical", "choices": [1, 2, 8, 21, 28]}},
  "sampler": "grid", "pruner": "halving",
  "folds": '$folds', "outer_folds": '$outer_folds', "confirm": 3
}' >/dev/null

while :; do
  key=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
  asked=$(api $study/suggest --header "Idempotency-Key: $key" --data '{"lease_seconds": 60}')
  case $(field status) in
    finished) break ;;
    wait) sleep 1; continue ;;
  esac
  fold=$(field fold) outer=$(field outer)
  value=$(score "$(field column)" "$fold" "$outer" "$(field purpose)")
  api $study/report --data '{"results": [
    {"trial": '"$(field number)"', "fold": '"$fold"', "outer": '"$outer"', "value": '"$value"'}
  ]}' >/dev/null
done

api $study/result
echo
