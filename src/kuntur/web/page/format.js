// Numbers, times and sizes as people say them.

export const number = (value, digits = 0) => value.toLocaleString("en", { maximumFractionDigits: digits });
export const short = (value) => value.toLocaleString("en", { notation: "compact", maximumFractionDigits: 1 });
export const count = (many, noun, plural = `${noun}s`) => `${number(many)} ${many === 1 ? noun : plural}`;
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const percent = (part, whole) => `${whole ? Math.max(0, Math.min(100, (100 * part) / whole)) : 0}%`;

export function size(mib) {
  if (mib > 0 && mib < 1) return `${number(mib * 1024)} KiB`;
  return mib < 1024 ? `${number(mib)} MiB` : `${number(mib / 1024, 1)} GiB`;
}

const UNITS = [[86400, "d", 3600, "h"], [3600, "h", 60, "min"], [60, "min", 1, "s"]];

export function lasting(seconds, { roughly = false } = {}) {
  if (seconds < 10) return `${number(Math.max(0, seconds), roughly ? 0 : seconds < 1 ? 2 : 1)} s`;
  const whole = Math.round(seconds);
  const [length, unit, part, small] = UNITS.find(([each]) => whole >= each) ?? [1, "s", 1];
  const rest = Math.floor((whole % length) / part);
  return `${number(Math.floor(whole / length))} ${unit}${rest && !roughly ? ` ${rest} ${small}` : ""}`;
}

export const ago = (time, now) => (time ? `${lasting(now - time, { roughly: true })} ago` : "");

export function clock(time, { seconds = false } = {}) {
  const parts = { hour: "2-digit", minute: "2-digit", second: seconds ? "2-digit" : undefined, hourCycle: "h23" };
  return new Date(time * 1000).toLocaleTimeString("en", parts);
}
