// Builds elements, and updates the page in place. Users' text only ever enters it as text nodes.

/** @type {(id: string) => HTMLElement} */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {(id: string) => HTMLInputElement} */
export const control = (id) => /** @type {HTMLInputElement} */ (byId(id));

/** @type {(children: Child[]) => Node[]} */
const nodesOf = (children) =>
  children
    .filter((child) => child || child === 0)
    .map((child) => (child instanceof Node ? child : document.createTextNode(String(child))));

/** @type {(namespace: string) => (tag: string, attributes?: Attributes, ...children: Child[]) => Element} */
const builder =
  (namespace) =>
  (tag, attributes = {}, ...children) => {
    const element = document.createElementNS(namespace, tag);
    for (const [name, value] of Object.entries(attributes)) {
      if (value || value === 0) element.setAttribute(name, String(value));
    }
    element.append(...nodesOf(children));
    return element;
  };

export const html = builder("http://www.w3.org/1999/xhtml");
export const svg = builder("http://www.w3.org/2000/svg");

/** @type {(state: string) => Element} */
export const badge = (state) => html("span", { class: `badge ${state.replace(" ", "-")}` }, state);

/** @type {(children: Node[]) => Map<string, Node>} */
function byKey(children) {
  let position = 0;
  const keyOf = (/** @type {Node} */ node) =>
    (node instanceof Element && node.getAttribute("data-key")) || `at ${position++}`;
  return new Map(children.map((node) => [`${node.nodeName} ${keyOf(node)}`, node]));
}

/** @type {(node: Node, wanted: Node) => void} */
function patch(node, wanted) {
  if (node instanceof Element && wanted instanceof Element) {
    if (node.isEqualNode(wanted)) return;
    for (const name of node.getAttributeNames()) if (!wanted.hasAttribute(name)) node.removeAttribute(name);
    for (const { name, value } of wanted.attributes)
      if (node.getAttribute(name) !== value) node.setAttribute(name, value);
    render(node, ...wanted.childNodes);
  } else if (node.nodeValue !== wanted.nodeValue) {
    node.nodeValue = wanted.nodeValue;
  }
}

/**
 * Gives the parent these children, and touches only what differs. So focus, selected text and a click that is
 * under way all survive. An element is known by its `data-key`, or else by its position.
 * @type {(parent: Element, ...children: Child[]) => void}
 */
export function render(parent, ...children) {
  const present = byKey([...parent.childNodes]);
  const wanted = byKey(nodesOf(children));
  for (const [key, node] of present) if (!wanted.has(key)) parent.removeChild(node);
  /** @type {Node | null} */
  let next = parent.firstChild;
  for (const [key, node] of wanted) {
    const kept = present.get(key);
    if (kept) patch(kept, node);
    if (kept && kept === next) next = kept.nextSibling;
    else parent.insertBefore(kept ?? node, next);
  }
}

/** @type {(id: string, type: string, handler: (event: Event) => void) => void} */
export function on(id, type, handler) {
  byId(id).addEventListener(type, (event) => {
    if (type === "submit") event.preventDefault();
    handler(event);
  });
}

/** @type {(event: Event, selector: string) => Element | null} */
export const closestTo = (event, selector) =>
  event.target instanceof Element ? event.target.closest(selector) : null;
