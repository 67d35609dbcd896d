// Keeps a page up to date for as long as someone can see it and there is something to wait for.

import { ApiError } from "./api.js";
import { redraw } from "./dom.js";
import { releaseScroll } from "./scroll.js";

const MAX_RETRY_MS = 8_000;

/**
 * Calls `refresh`, and again after the milliseconds that it returns; null means not until woken.
 * Returns the function that wakes it, as do a change of the view and coming back to the tab.
 * Calls never overlap.
 */
export function poll(refresh) {
  let timer;
  let isBusy = false;
  let isWanted = false;
  let failures = 0;

  async function attempt() {
    try {
      const pause = await refresh();
      failures = 0;
      showBanner("");
      return pause;
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      const isTransient = error.status === 0 || error.status === 429 || error.status >= 500;
      showBanner(isTransient ? `${error.message} Trying again…` : error.message);
      return isTransient ? Math.min(MAX_RETRY_MS, 500 * 2 ** failures++) : null;
    }
  }

  async function wake() {
    clearTimeout(timer);
    isWanted = isBusy;
    if (isBusy) return;
    isBusy = true;
    const started = performance.now();
    const pause = await attempt().finally(() => (isBusy = false));
    redraw();
    releaseScroll();
    if (isWanted) wake();
    else if (pause !== null && !document.hidden) {
      // A server that is slow to answer is asked less often.
      const took = failures ? 0 : performance.now() - started;
      timer = setTimeout(wake, Math.max(pause, Math.min(2 * took, MAX_RETRY_MS)));
    }
  }

  document.addEventListener("visibilitychange", () => {
    if (document.hidden) clearTimeout(timer);
    else wake();
  });
  addEventListener("viewchange", wake);
  wake();
  return wake;
}

/** How long to leave a study before asking about it again. */
export function pollInterval(study) {
  return { running: 1_500, paused: 4_000 }[study.state] ?? null;
}

function showBanner(message) {
  const banner = document.getElementById("trouble");
  if (banner.textContent !== message) banner.textContent = message;
}
