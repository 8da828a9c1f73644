// Making elements and updating them in place. Strings become text nodes only, so a job's text stays text.

const SVG = new Set(["svg", "g", "path", "rect", "circle", "text", "title"]);

// h("a.quiet", {href}, "text", child): a tag with classes, attributes if any, then children.
export function h(selector, ...children) {
  const [name, ...classes] = selector.split(".");
  const tag = name.replace("svg:", "");
  const element = SVG.has(tag) || tag !== name
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  if (children[0]?.constructor === Object) {
    for (const [key, value] of Object.entries(children.shift())) {
      if (key === "style") Object.assign(element.style, value);
      else if (isShown(value)) element.setAttribute(key, value === true ? "" : value);
    }
  }
  element.append(...children.flat(Infinity).filter(isShown));
  return element;
}

const isShown = (value) => value !== null && value !== undefined && value !== false;

// Gives `parent` these children while keeping what is unchanged, and with it focus, selection and scrolling.
export function patch(parent, children) {
  const wanted = children.flat(Infinity).filter(isShown);
  const keys = new Set(wanted.map(keyOf));
  const keyed = new Map();
  for (const old of [...parent.children].filter(keyOf)) {
    if (keys.has(keyOf(old))) keyed.set(keyOf(old), old);
    else old.remove();
  }
  const focused = document.activeElement;
  wanted.forEach((fresh, place) => {
    const there = parent.childNodes[place] ?? null;
    const old = keyOf(fresh) ? keyed.get(keyOf(fresh)) : there && !keyOf(there) && there;
    if (old && old.nodeName === fresh.nodeName) {
      if (old !== there) parent.insertBefore(old, there);
      update(old, fresh);
    } else if (old && old === there) there.replaceWith(fresh);
    else parent.insertBefore(fresh, there);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
  if (focused !== document.activeElement && focused.isConnected) focused.focus({ preventScroll: true });
}

const keyOf = (node) => node.dataset?.key;

function update(old, fresh) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) === value) continue;
    if (name === "style") old.style.cssText = value;
    else old.setAttribute(name, value);
  }
  if (old.nodeName === "INPUT" && old !== document.activeElement) old.value = fresh.value;
  patch(old, [...fresh.childNodes]);
}
