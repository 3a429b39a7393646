// Builds elements, and brings those on the page up to date. Text only ever becomes a text node.

/**
 * @param {string} name A tag, and any classes after dots: "a.button".
 * @param {Record<string, string | number | boolean | undefined>} attributes Those that are false are left out.
 * @param {Content[]} content
 * @returns {HTMLElement}
 */
export function h(name, attributes = {}, ...content) {
  const [tag = "div", ...classes] = name.split(".");
  const element = document.createElement(tag);
  if (classes.length > 0) element.className = classes.join(" ");
  for (const [key, value] of Object.entries(attributes)) {
    if (value !== false && value !== undefined) element.setAttribute(key, String(value));
  }
  element.append(...nodesOf(content));
  return element;
}

/**
 * @param {Content} content
 * @returns {Node[]}
 */
function nodesOf(content) {
  if (Array.isArray(content)) return content.flatMap(nodesOf);
  if (content === false || content === undefined || content === "") return [];
  if (content instanceof Node) return [content];
  return [new Text(typeof content === "number" ? content.toLocaleString("en") : content)];
}

/** @type {(node: Node) => string} A button must not turn into another while it has the focus. */
const roleOf = (node) =>
  node.nodeName + (node instanceof HTMLButtonElement ? JSON.stringify(node.dataset) : "");

/**
 * Changes only what differs, so that the focus, a selection and what is being typed all stay.
 * @param {Element} parent
 * @param {Content} content
 */
export function update(parent, content) {
  const wanted = nodesOf(content);
  const present = [...parent.childNodes];
  wanted.forEach((node, place) => {
    const old = present[place];
    if (old === undefined) parent.append(node);
    else if (roleOf(old) !== roleOf(node)) old.replaceWith(node);
    else if (old instanceof Element && node instanceof Element) updateElement(old, node);
    else if (old.nodeValue !== node.nodeValue) old.nodeValue = node.nodeValue;
  });
  for (const extra of present.slice(wanted.length)) extra.remove();
}

/**
 * @param {Element} old
 * @param {Element} wanted
 */
function updateElement(old, wanted) {
  for (const name of old.getAttributeNames()) {
    if (!wanted.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (old.getAttribute(name) === value) continue;
    // The content security policy allows a style only by this way.
    if (name === "style" && old instanceof HTMLElement) old.style.cssText = value;
    else old.setAttribute(name, value);
  }
  const value = wanted instanceof HTMLInputElement || wanted instanceof HTMLSelectElement ? wanted.value : "";
  update(old, [...wanted.childNodes]);
  if (
    (old instanceof HTMLInputElement || old instanceof HTMLSelectElement) &&
    old !== document.activeElement
  ) {
    old.value = value;
  }
}

/**
 * @param {string} selector Of an element that index.html has.
 * @returns {HTMLElement}
 */
export function find(selector) {
  return /** @type {HTMLElement} */ (document.querySelector(selector));
}
