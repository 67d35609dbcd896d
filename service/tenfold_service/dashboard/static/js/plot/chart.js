// Charts are drawn one at a time, those in view first. Out of view, one is drawn once and then
// waits. All traces are SVG, since Plotly's WebGL ones need eval and a graphics card.

import { h } from "../core/dom.js";
import { darkScheme, themed } from "./style.js";

const RETRY_MS = 3_000;
const DOUBLE_CLICK_MS = 400;
const CONFIG = {
  displaylogo: false,
  showTips: false,
  modeBarButtons: [["zoomIn2d", "autoScale2d", "toImage"]],
  doubleClick: "autosize",
  doubleClickDelay: DOUBLE_CLICK_MS,
};

const charts = new Map();
let drawing = null;
let isDragging = false;

/**
 * `figure` gives Plotly's {data, layout}, and is called again when one of `inputs` changes. The
 * zoom lasts as long as the `key`. `onpick` gets the `customdata` of a point that is clicked.
 */
export function chart({ key, label, height = 300, inputs, figure, onpick }) {
  const hook = (element) => {
    const state = charts.get(element) ?? watch(element);
    state.isStale ||= inputs.some((input, index) => input !== state.inputs[index]);
    Object.assign(state, { inputs, figure, onpick });
    drawStale();
  };
  const style = { height: `${height}px` };
  return h("div", { class: "chart", key, role: "figure", "aria-label": label, style, hook });
}

function watch(element) {
  const state = { isStale: true, isVisible: null, width: null };
  charts.set(element, state);
  visibility.observe(element);
  sizes.observe(element);
  return state;
}

function observer(Observer, update, options) {
  return new Observer((entries) => {
    for (const entry of entries) {
      if (charts.has(entry.target)) update(charts.get(entry.target), entry);
    }
    drawStale();
  }, options);
}

const visibility = observer(
  IntersectionObserver,
  (state, entry) => (state.isVisible = entry.isIntersecting),
  { rootMargin: "200px" },
);
const sizes = observer(ResizeObserver, (state, { target }) => {
  if (state.width !== null && state.width !== target.clientWidth) state.needsRelayout = true;
});

function nextStale() {
  const all = [...charts].filter(([, state]) => state.isVisible !== null);
  return (
    all.find(([, state]) => state.isVisible && (state.isStale || state.needsRelayout)) ??
    all.find(([, state]) => state.width === null || state.needsRelayout)
  );
}

/** A promise that resolves once every chart is drawn. */
export const allDrawn = () => drawing;

function drawStale() {
  drawing ??= drawQueued();
}

async function drawQueued() {
  try {
    await loadPlotly();
    while (!isDragging) {
      await new Promise((resolve) => setTimeout(resolve));
      forgetRemoved();
      const next = nextStale();
      if (!next) break;
      await draw(...next);
    }
  } finally {
    drawing = null;
  }
}

async function draw(element, state) {
  const isNew = state.width === null;
  Object.assign(state, { isStale: false, needsRelayout: false, width: element.clientWidth });
  const { data, layout } = state.figure(state.width);
  const size = { width: state.width, height: element.clientHeight };
  const config = { ...CONFIG, displayModeBar: layout.xaxis?.fixedrange ? false : "hover" };
  await Plotly.react(
    element,
    data,
    { ...themed(layout, state.width), ...size, uirevision: "kept" },
    config,
  );
  element.dataset.drawn = "yes";
  if (isNew) listenForPicks(element, state);
}

/** A click picks a point only once it has proved to be no part of a double click. */
function listenForPicks(element, state) {
  let doubleClickedAt = -Infinity;
  element.on("plotly_doubleclick", () => (doubleClickedAt = performance.now()));
  element.on("plotly_click", ({ points: [{ customdata }] }) => {
    const since = performance.now() - DOUBLE_CLICK_MS;
    const pick = () => doubleClickedAt < since && state.onpick?.(customdata);
    if (typeof customdata === "number") setTimeout(pick, DOUBLE_CLICK_MS);
  });
}

function forgetRemoved() {
  for (const element of charts.keys()) {
    if (element.isConnected) continue;
    charts.delete(element);
    visibility.unobserve(element);
    sizes.unobserve(element);
    Plotly.purge(element);
  }
}

/** Plotly is large, so the rest of a page does not wait for it. */
async function loadPlotly() {
  while (!window.Plotly) {
    const script = document.createElement("script");
    script.src = "/static/plotly.min.js";
    await new Promise((resolve) => {
      script.onload = resolve;
      script.onerror = () => setTimeout(resolve, RETRY_MS);
      document.head.append(script);
    });
  }
}

darkScheme.addEventListener("change", () => {
  for (const state of charts.values()) state.needsRelayout = true;
  if (charts.size) drawStale();
});

// A redraw in the middle of a drag would drop the zoom box.
addEventListener("pointerdown", ({ target }) => (isDragging = !!target.closest?.(".chart")), true);
for (const end of ["pointerup", "pointercancel"]) {
  addEventListener(end, () => {
    isDragging = false;
    if (charts.size) drawStale();
  });
}
