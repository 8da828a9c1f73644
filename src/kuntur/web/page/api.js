// Calling the JSON routes. The token is kept for this origin, which unlike a cookie includes the port.

export class Refusal extends Error {
  constructor(status, { error, remedy }) {
    super(error);
    Object.assign(this, { status, remedy });
  }
}

export const remembered = {
  held: {}, // for a browser that refuses storage
  get(name) {
    try {
      return localStorage.getItem(name);
    } catch {
      return this.held[name];
    }
  },
  set(name, value) {
    try {
      localStorage.setItem(name, value);
    } catch {
      this.held[name] = value;
    }
  },
};

async function call(path, options) {
  const headers = { Authorization: `Bearer ${encodeURIComponent(remembered.get("token") ?? "")}` };
  let response, reply;
  try {
    response = await fetch(`api/v1/${path}`, { headers, ...options });
    reply = await response.json();
  } catch {
    throw new Refusal(0, { error: "kuntur web does not answer", remedy: "See whether it is still running." });
  }
  if (!response.ok) throw new Refusal(response.status, reply);
  return reply;
}

export function withQuery(path, fields) {
  const query = new URLSearchParams(Object.entries(fields).filter(([, value]) => value)).toString();
  return query ? `${path}?${query}` : path;
}

export const get = (path, fields = {}) => call(withQuery(path, fields));
export const post = (path, body) => call(path, { method: "POST", body: JSON.stringify(body) });

// For a part that the rest of the view can do without.
export const attempt = (...request) => get(...request).catch((problem) => ({ problem }));
