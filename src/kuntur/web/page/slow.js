// Parts of a view whose cost grows with the queue. The view waits a moment for them, and then goes on without.

import { attempt } from "./api.js";

const PATIENCE_MS = 300;

// Gives a function from a route to its latest reply, or to undefined until there is one. Between two requests it
// rests `restFactor` times as long as the last took. A reply is dropped when the route or its `subject` changes.
export function slowPart(restFactor) {
  let kept = {};
  return async (path, subject = "") => {
    if (kept.path !== path || kept.subject !== subject) kept = { path, subject, dueAt: 0 };
    const [mine, began] = [kept, performance.now()];
    if (began >= mine.dueAt) {
      mine.dueAt = Infinity;
      const asked = attempt(path).then((reply) => {
        const ended = performance.now();
        Object.assign(mine, { reply, dueAt: ended + (ended - began) * restFactor });
        return true;
      });
      const inTime = await Promise.race([asked, new Promise((resolve) => setTimeout(resolve, PATIENCE_MS))]);
      if (!inTime) asked.then(() => mine === kept && dispatchEvent(new Event("outdated")));
    }
    return mine.reply;
  };
}
