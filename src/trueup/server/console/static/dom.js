// Making and updating elements. Strings only ever become text nodes, never markup.

/** `h("a", { href }, "text", child)`. Children that are null, undefined or false are left out. */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else if (name === "style") Object.assign(element.style, value);
    else if (isPresent(value)) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(isPresent));
  return element;
}

/** Like `fill`, but reuses what is there, so that focus, selection and scrolling outlive it. */
export function patch(element, ...children) {
  const focused = document.activeElement;
  patchChildren(element, h("div", {}, children));
  if (focused.isConnected) return;
  // Its row has moved, as when another is listed above it.
  const twin = [...element.querySelectorAll("a, button")].find((each) =>
    isSameThing(each, focused),
  );
  twin?.focus({ preventScroll: true });
}

function patchChildren(element, wanted) {
  const present = [...element.childNodes];
  const next = [...wanted.childNodes];
  next.forEach((node, index) => {
    if (present[index]) patchNode(present[index], node);
    else element.append(node);
  });
  for (const node of present.slice(next.length)) node.remove();
}

function patchNode(node, wanted) {
  if (!isSameThing(node, wanted)) {
    node.replaceWith(wanted);
  } else if (node instanceof Text) {
    if (node.data !== wanted.data) node.data = wanted.data;
  } else {
    patchAttributes(node, wanted);
    patchChildren(node, wanted);
  }
}

// A control under the user's finger must never turn into one that does something else.
function isSameThing(node, wanted) {
  if (node.nodeName !== wanted.nodeName) return false;
  if (node.nodeName === "BUTTON") return node.textContent === wanted.textContent;
  return node.nodeName !== "A" || node.href === wanted.href;
}

function patchAttributes(element, wanted) {
  for (const name of new Set([...element.getAttributeNames(), ...wanted.getAttributeNames()])) {
    const value = wanted.getAttribute(name);
    if (name === "open" || value === element.getAttribute(name)) continue;
    // The page's policy forbids the style attribute, but not the style object.
    if (name === "style") element.style.cssText = wanted.style.cssText;
    else if (value === null) element.removeAttribute(name);
    else element.setAttribute(name, value);
  }
  element.onclick = wanted.onclick;
}

function isPresent(value) {
  return value !== null && value !== undefined && value !== false;
}

let lastId = 0;

export function newId() {
  return `id-${++lastId}`;
}
