#!/bin/sh
# Ask/tell with curl alone: finds the lowest point of (x - 2)^2.
#
#   export TENFOLD_TOKEN=$(openssl rand -hex 32)
#   tenfold serve &
#   sh examples/ask_tell.sh
#
# Any number of copies may run at once: they share the study and its budget.
set -eu

url=${TENFOLD_URL:-http://127.0.0.1:8000}
token=${TENFOLD_TOKEN:?"set it to the server's token"}

# api PATH [CURL OPTION]...: every request is safe to repeat, so curl may retry it.
api() {
  path=$1
  shift
  # The token goes through standard input, where other users of this machine cannot see it.
  reply=$(curl --silent --show-error --fail-with-body --retry 8 --retry-connrefused \
    --header @- "$@" "$url/v1$path" <<END
Authorization: Bearer $token
END
  ) || { printf '%s\n' "$reply" >&2; return 1; }
  printf '%s\n' "$reply"
}

# field NAME JSON: a number or word from a reply that has one such key.
field() {
  printf '%s\n' "$2" | sed -n "s/.*\"$1\":\"*\([^\",}]*\).*/\1/p"
}

api /studies --data '{
  "name": "curl-example",
  "direction": "minimize",
  "space": {"x": {"type": "float", "low": -10, "high": 10}},
  "budget": {"trials": 20}
}' >/dev/null

while :; do
  key=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
  asked=$(api /studies/curl-example/suggest --header "Idempotency-Key: $key" \
    --data '{"lease_seconds": 60}')
  case $(field status "$asked") in
    finished) break ;;
    wait) sleep 1; continue ;;
  esac
  trial=$(field number "$asked")

  # Your training goes here.
  value=$(LC_ALL=C awk -v x="$(field x "$asked")" 'BEGIN { printf "%.17g", (x - 2) ^ 2 }')

  api /studies/curl-example/report \
    --data "{\"results\": [{\"trial\": $trial, \"value\": $value}]}" >/dev/null
done

api /studies/curl-example/result
