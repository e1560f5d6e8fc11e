// The tree browser. The URL's fragment names the node on show.

import {$, bytes, call, count, el, encodePath, explain, get, hex, join, plural, show} from './page.js';
import {drawLine, readLine} from './line.js';

const rowHeight = 28; // as in style.css
const shownBytes = 16384;

// The names on the left: the node's children or, if it has none, its siblings.
let listing = {parent: null, names: []}, matching = [];
let view = null; // what was last read, and the stamp that it was read at
let reading = null;

function selected() {
  try {
    return decodeURIComponent(location.hash.slice(1)).replace(/^\/?/, '/');
  } catch {
    return '/';
  }
}

const link = (path, ...children) => el('a', {href: '#' + encodePath(path)}, ...children);

function drawCrumbs(path) {
  let above = '/';
  show($('crumbs'), link('/', 'root'), ...path.split('/').filter(Boolean).flatMap(name => [el('span', '', '/'), link(above = join(above, name), name)]));
}

// drawRows makes only the rows in sight, so their number does not matter.
function drawRows() {
  const first = Math.floor($('names').scrollTop / rowHeight), path = selected();
  show($('rows'), ...matching.slice(first, first + Math.ceil($('names').clientHeight / rowHeight) + 1).map((name, i) => {
    // Long names tend to differ at the end, so it is the middle that gives way.
    const cut = Math.max(0, name.length - 16), child = join(listing.parent, name);
    const row = link(child, el('span', '', name.slice(0, cut)), el('span', '', name.slice(cut)));
    row.title = name;
    row.style.top = (first + i) * rowHeight + 'px';
    if (child === path) row.ariaCurrent = 'true';
    return row;
  }));
}

function filter() {
  const text = $('filter').value, {names} = listing;
  matching = text ? names.filter(name => name.includes(text)) : names;
  $('count').textContent = (text ? count(matching.length) + ' of ' : '') + plural(names.length, 'node');
  $('rows').style.height = matching.length * rowHeight + 'px';
  drawRows();
}

function list(next) {
  if (next.parent !== listing.parent) {
    $('filter').value = '';
    $('names').scrollTop = 0;
  }
  listing = next;
  filter();
}

async function stampOf(path) {
  const {headers} = await call('nodes' + encodePath(path), 'HEAD');
  const [mzxid, pzxid, aversion, children] = ['Mzxid', 'Pzxid', 'Aversion', 'Num-Children'].map(name => headers.get('Paddock-' + name));
  return {all: [path, mzxid, pzxid, aversion].join(), pzxid, children: Number(children)};
}

// readListing fetches names only if they have changed, and a long list less often.
async function readListing(parent, stamp) {
  const rests = Date.now() < listing.time + listing.names.length / 10;
  if (parent === listing.parent && (stamp.pzxid === listing.pzxid || rests)) return listing;
  const {children, stat} = await get('children' + encodePath(parent));
  return {parent, names: children, pzxid: stat.pzxid, time: Date.now()};
}

async function readSiblings(path) {
  const parent = path.slice(0, path.lastIndexOf('/')) || '/';
  return stampOf(parent).then(stamp => readListing(parent, stamp)).catch(() => ({parent: null, names: []}));
}

// dataText returns data as text if it is that, and otherwise in hexadecimal.
function dataText(base64) {
  const data = Uint8Array.from(atob(base64).slice(0, shownBytes), c => c.charCodeAt(0));
  try {
    const text = new TextDecoder('utf-8', {fatal: true}).decode(data, {stream: data.length === shownBytes});
    if (!/[\0-\x08\x0e-\x1f]/.test(text)) return {text};
  } catch {
    // It is not UTF-8.
  }
  return {binary: true, text: Array.from(data, b => b.toString(16).padStart(2, '0')).join(' ')};
}

function describe({data, stat}, {acl}) {
  const {text, binary} = dataText(data), time = millis => millis ? new Date(millis).toLocaleString('sv') : '–';
  const facts = {
    Created: time(stat.ctime), Changed: time(stat.mtime), Czxid: hex(stat.czxid), Mzxid: hex(stat.mzxid), Version: String(stat.version),
    Children: count(stat.numChildren), 'Ephemeral owner': stat.ephemeralOwner === '0' ? '–' : hex(stat.ephemeralOwner), ACL: acl.join(', '),
  };
  const notes = [bytes(stat.dataLength), binary && 'in hexadecimal', stat.dataLength > shownBytes && `the first ${bytes(shownBytes)}`];
  return [
    ...(text ? [el('h3', '', ['Data', ...notes.filter(Boolean)].join(' · ')), el('pre', '', text)] : []),
    el('dl', '', ...Object.entries(facts).map(([name, value]) => el('div', '', el('dt', '', name), el('dd', 'mono', value)))),
  ];
}

async function read(path) {
  try {
    const stamp = await stampOf(path), url = encodePath(path);
    const names = await (stamp.children > 0 ? readListing(path, stamp) : readSiblings(path));
    const line = names.parent === path ? await readLine(names) : null;
    if (stamp.all === view?.stamp) return {...view, names, line};
    return {stamp: stamp.all, names, line, details: describe(...await Promise.all([get(`nodes${url}?format=json`), get('acl' + url)]))};
  } catch (error) {
    return {names: await readSiblings(path), details: [el('p', 'notice', explain(error))]};
  }
}

// forget drops all that was read, as it must be when the user changes.
export function forget() {
  view = null;
  list({parent: null, names: []});
}

// browse brings the browser up to date.
export async function browse() {
  const path = selected(), mine = reading = read(path);
  drawCrumbs(path);
  const next = await mine;
  if (mine !== reading) return; // a later call has taken over
  view = next;
  if (view.names === listing) drawRows();
  else list(view.names);
  show($('line'), ...drawLine(view.line));
  show($('node'), ...view.details);
}

$('filter').oninput = () => {
  $('names').scrollTop = 0;
  filter();
};
$('names').onscroll = drawRows;
addEventListener('resize', drawRows);
addEventListener('hashchange', browse);
