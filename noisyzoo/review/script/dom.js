// The user's text only ever enters the page as text nodes and properties.

/** @param {string} id */
export const $ = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @param {string} id */
export const $input = (id) => /** @type {HTMLInputElement} */ ($(id));
/** @param {string} id */
export const $button = (id) => /** @type {HTMLButtonElement} */ ($(id));
/** @param {string} id */
export const $dialog = (id) => /** @type {HTMLDialogElement} */ ($(id));

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Partial<HTMLElementTagNameMap[Tag]>} properties @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/** Replaces a node's children, and gives the focus back to the one with the same `name`.
 * @param {HTMLElement} node @param {(Node | string)[]} children */
export function redraw(node, ...children) {
  const name = node.contains(document.activeElement) && document.activeElement?.getAttribute("name");
  node.replaceChildren(...children);
  if (name) [...node.querySelectorAll("button")].find((button) => button.name === name)?.focus({ preventScroll: true });
}

/** @param {(Node | string)[]} parts nothing hides the message */
export function announce(...parts) {
  $("message").replaceChildren(...parts);
  $("message-box").hidden = !parts.length;
}
