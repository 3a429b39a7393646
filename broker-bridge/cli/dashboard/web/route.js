// All that a page shows is decided by the address after its "#": "#/nodes?status=offline".

/** @returns {{path: string, query: Texts}} */
export function route() {
  const [, path = "", query = ""] = /^#\/([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  return { path, query: Object.fromEntries(new URLSearchParams(query)) };
}

/**
 * @param {Texts} query
 * @returns {string} With its "?", or empty. It leaves out empty values.
 */
export function queryText(query) {
  const text = new URLSearchParams(Object.entries(query).filter(([, value]) => value !== "")).toString();
  return text && `?${text}`;
}

/**
 * @param {string} path
 * @param {Texts} query
 * @returns {string}
 */
export function href(path, query = {}) {
  return `#/${path}${queryText(query)}`;
}

/**
 * @param {Texts} changes
 * @returns {string} This page with those changes, and from its first row unless they say otherwise.
 */
export function hrefWith(changes) {
  const { path, query } = route();
  return href(path, { ...query, page: "", ...changes });
}
