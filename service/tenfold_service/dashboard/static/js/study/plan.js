// What follows from a study's plan.

import { plural } from "../core/format.js";

/**
 * Whether Tenfold read the study's table, and so checks its data and refits its model.
 * An ask/tell study has no plan, and a SearchCV brings its own arrays and refits by itself.
 */
export const hasTable = ({ plan }) => !!plan && !plan.search_cv;

/** A splitter in words; null if there is none. */
export function splitterText(cv) {
  const folds = cv?.folds && plural(cv.folds, "fold");
  return cv && [cv.type, folds, cv.repeats > 1 && `${cv.repeats} times`].filter(Boolean).join(", ");
}

/** How many searches a study has: the final one, and one inside each outer fold. */
export const searchCount = ({ plan, spec }) => plan?.units.length ?? 1 + (spec.outer_folds ?? 0);

/** Where a search runs. */
export const searchName = (search) => (search ? `Inside outer fold ${search - 1}` : "On all rows");
