// Where we are: the path and the fields after "#". Every filter lives there, so that links and Back work.

import { withQuery } from "./api.js";

export function here() {
  const [path, query] = (location.hash.slice(1) || "/").split(/\?(.*)/s);
  return { path, fields: Object.fromEntries(new URLSearchParams(query)) };
}

// This place with other fields. A change starts again from the first page, unless it is to another page.
export function changed(fields) {
  const { path, fields: old } = here();
  return withQuery(`#${path}`, { ...old, offset: null, after: null, ...fields });
}
