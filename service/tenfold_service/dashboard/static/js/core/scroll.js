// A page is still short when the browser tries to scroll it, so it scrolls itself while it loads.

import { offline } from "./api.js";

const [arrival] = performance.getEntriesByType("navigation");
const storageKey = () => `scroll ${location.href}`;
/** How far down the reader was when they left this page, if they are coming back to it. */
const left = offline || arrival?.type === "navigate" ? null : sessionStorage.getItem(storageKey());
let isLoading = true;

/** Goes to where the reader left the page, or else to the section that its address names. */
export function restoreScroll() {
  if (!isLoading) return;
  if (left !== null) scrollTo(0, Number(left));
  else if (location.hash) document.getElementById(location.hash.slice(1))?.scrollIntoView();
}

/** From now on, the page stays where the reader puts it. */
export function releaseScroll() {
  isLoading = false;
}

for (const type of ["wheel", "pointerdown", "keydown"]) {
  addEventListener(type, releaseScroll, { capture: true, passive: true });
}
if (!offline) addEventListener("pagehide", () => sessionStorage.setItem(storageKey(), scrollY));
