// What every part of the dashboard uses: elements, formats and calls.

export const $ = id => document.getElementById(id);

// el makes an element. Strings among its children become text, never markup.
export function el(tag, properties, ...children) {
  const e = Object.assign(document.createElement(tag), typeof properties === 'string' ? {className: properties} : properties);
  e.append(...children);
  return e;
}

// show replaces an element's children, unless they are as they were: that
// would cost the reader a selection or a scroll position.
export function show(parent, ...children) {
  const old = parent.childNodes;
  if (old.length !== children.length || children.some((child, i) => !child.isEqualNode(old[i]))) parent.replaceChildren(...children);
}

export const pill = (colour, text) => el('span', 'pill ' + colour, text);
export const count = n => n.toLocaleString('en');
export const plural = (n, one, many = one + 's') => `${count(n)} ${n === 1 ? one : many}`;
export const hex = decimal => '0x' + BigInt(decimal).toString(16);

// scaled writes n in the largest of the [size, unit] pairs that it reaches.
function scaled(n, units) {
  const [size, unit] = units.findLast(([size]) => n >= size) ?? units[0];
  return (n / size >= 100 ? Math.round(n / size) : Number((n / size).toPrecision(3))) + unit;
}

export const rate = n => scaled(n < 10 ? Number(n.toFixed(1)) : n, [[1, ''], [1e3, 'k'], [1e6, 'M']]);
export const seconds = s => scaled(s, [[1e-6, ' µs'], [1e-3, ' ms'], [1, ' s']]);
export const bytes = n => scaled(n, [[1, ' B'], [2 ** 10, ' KiB'], [2 ** 20, ' MiB'], [2 ** 30, ' GiB']]);

export function since(millis) {
  const s = Math.max(0, Math.round((Date.now() - millis) / 1000));
  const [size, unit] = [[1, 's'], [60, 'min'], [3600, 'h'], [86400, 'd']].findLast(([size]) => size === 1 || s >= 2 * size);
  return `${Math.floor(s / size)} ${unit}`;
}

export const encodePath = path => path.split('/').map(encodeURIComponent).join('/');
export const join = (parent, name) => (parent === '/' ? '' : parent) + '/' + name;

// The credentials stay in memory, and the browser is kept from asking for its own.
let headers = {};

export function signIn(credentials) {
  headers = credentials ? {Authorization: 'Basic ' + btoa(String.fromCharCode(...new TextEncoder().encode(credentials)))} : {};
}

// call returns a successful response. An error for any other has its status.
export async function call(resource, method = 'GET') {
  const response = await fetch('v1/' + resource, {method, headers, credentials: 'omit', signal: AbortSignal.timeout(15000)});
  if (!response.ok) throw Object.assign(new Error(response.statusText), {status: response.status});
  return response;
}

export const get = async resource => (await call(resource)).json();

// every runs step, which reports its own failures, again and again while the page is visible.
export async function every(millis, step) {
  for (;;) {
    if (!document.hidden) await step();
    await new Promise(resolve => setTimeout(resolve, millis));
  }
}

export function explain(error) {
  return {401: 'Sign in to read this.', 403: 'The ACL does not let you read this.', 404: 'There is no such node.', 400: 'That is not a valid path.',
    503: 'This member is not in touch with a leader.'}[error.status] ?? 'The server does not answer.';
}
