// A page is a function from its state to a tree of `h` nodes. Drawing it again patches the
// elements in place, which keeps focus, selection and scroll. A string only ever becomes text.

import { restoreScroll } from "./scroll.js";

const SVG = "http://www.w3.org/2000/svg";
const LIVE_PROPERTIES = new Set(["value", "checked"]);
const drawn = new WeakMap();
let view = null;

/**
 * Describes an element. Beside attributes, `props` may have event handlers, a `style` object, a
 * `key` that tells it from its siblings, and a `hook` to call with it after each drawing.
 */
export function h(tag, props, ...children) {
  return { tag, props: props ?? {}, children: children.flat(Infinity) };
}

/** Shows what `page` returns in <main>, now and on every `redraw`. */
export function mount(page) {
  view = page;
  redraw();
}

export function redraw() {
  const focused = document.activeElement;
  const hooks = [];
  patch(document.querySelector("main"), h("main", null, view()), hooks);
  // Moving a row of a sorted table takes the focus from it.
  if (focused?.isConnected && document.activeElement === document.body) {
    focused.focus({ preventScroll: true });
  }
  for (const hook of hooks) hook();
  restoreScroll();
}

function patch(element, { props, children }, hooks) {
  const before = drawn.get(element) ?? { props: {}, nodes: new Map() };
  drawn.set(element, { props, nodes: patchChildren(element, before.nodes, children, hooks) });
  for (const name of Object.keys({ ...before.props, ...props })) {
    if (props[name] !== before.props[name]) setProperty(element, name, props[name]);
  }
  if (props.hook) hooks.push(() => props.hook(element));
}

function patchChildren(parent, before, children, hooks) {
  const nodes = new Map();
  children.forEach((child, position) => {
    if (child === null || child === undefined || child === false || child === "") return;
    const key = JSON.stringify([child.tag, child.props?.key ?? [position]]);
    const node = before.get(key) ?? create(parent, child.tag);
    if (child.tag) patch(node, child, hooks);
    else if (node.data !== String(child)) node.data = child;
    nodes.set(key, node);
  });
  for (const [key, node] of before) if (!nodes.has(key)) node.remove();
  let next = parent.firstChild;
  for (const node of nodes.values()) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
  return nodes;
}

function create(parent, tag) {
  if (!tag) return document.createTextNode("");
  const isSvg = tag === "svg" || parent.namespaceURI === SVG;
  if (isSvg) return document.createElementNS(SVG, tag);
  const element = document.createElement(tag);
  // After Back, a browser would refill the controls by position, whatever the page's state says.
  if (tag === "select" || tag === "input") element.autocomplete = "off";
  return element;
}

function setProperty(element, name, value) {
  if (name === "key" || name === "hook") return;
  if (name === "style") Object.assign(element.style, value);
  else if (name.startsWith("on")) element[name] = value ? thenRedraw(value) : null;
  else if (LIVE_PROPERTIES.has(name)) element[name] = value ?? "";
  else if (value === null || value === undefined || value === false) element.removeAttribute(name);
  else element.setAttribute(name, value === true ? "" : value);
}

function thenRedraw(handler) {
  return (event) => {
    const outcome = handler(event);
    redraw();
    if (outcome instanceof Promise) outcome.finally(redraw);
  };
}
