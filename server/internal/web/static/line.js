// Locks and elections, drawn as who holds and who waits. The names and the
// rules are those of packages recipes and lock.

import {call, count, el, encodePath, hex, join, pill, plural, since} from './page.js';

const shownPlaces = 12;
const placeName = /(?:-of-(\d+)-)?(lock-|latch-|lease-|__READ__|__WRIT__|__lock__|__rlock__)(\d{10,})$/;

// placesIn returns the names that stand in line, first to last.
function placesIn(names) {
  const places = names.map(name => placeName.exec(name)).filter(Boolean).map(({input, 1: size, 2: marker, 3: number}) => ({
    name: input, marker, number: Number(number), reader: marker === '__READ__' || marker === '__rlock__',
    // Curator's leases carry no size, so which of them are held cannot be told.
    size: size ? Number(size) : marker === 'lease-' ? 0 : 1,
  })).filter(p => p.size > 0).sort((a, b) => a.number - b.number || (a.name < b.name ? -1 : 1));
  let onlyReaders = true;
  places.forEach((p, i) => p.holds = (onlyReaders &&= p.reader) || i < p.size);
  return places;
}

async function readPlace(parent, place) {
  try {
    const response = await call('nodes' + encodePath(join(parent, place.name)));
    const data = new TextDecoder().decode((await response.arrayBuffer()).slice(0, 200));
    return {data, ctime: Number(response.headers.get('Paddock-Ctime')), session: response.headers.get('Paddock-Ephemeral-Owner')};
  } catch {
    return {}; // it has left, or may not be read
  }
}

// readLine returns the line among a listing's names, or null. It is kept with
// the listing for a few seconds, since a leader may change its data at any time.
export async function readLine(listing) {
  const {parent, names, line} = listing, places = listing.places ??= placesIn(names);
  if (places.length === 0) return null;
  if (Date.now() < line?.time + 5000) return line;
  const head = await Promise.all(places.slice(0, shownPlaces).map(async p => ({...p, ...await readPlace(parent, p)})));
  return listing.line = {parent, head, total: places.length, holders: places.filter(p => p.holds).length, time: Date.now()};
}

function kindOf({marker, size, reader}) {
  if (marker === 'latch-') return 'Election';
  if (marker === 'lease-') return `Semaphore of ${count(size)}`;
  return reader || marker === '__WRIT__' ? 'Read-write lock' : 'Lock or election';
}

export function drawLine(line) {
  if (!line) return [];
  const {parent, head, total, holders} = line, holder = head[0].marker === 'latch-' ? 'leader' : 'holder';
  const row = (p, i) => el('li', p.holds ? 'holds' : '',
    el('span', 'place', p.holds ? '' : String(i - holders + 1)),
    el('a', {className: 'who', href: '#' + encodePath(join(parent, p.name)), title: p.name}, p.data || p.name),
    p.reader ? pill('blue', 'reader') : '',
    p.holds ? pill('green', holder) : '',
    el('span', 'faint', p.ctime ? `session ${hex(p.session)} · joined ${since(p.ctime)} ago` : ''));
  return [
    el('h3', '', `${kindOf(head[0])} · ${plural(holders, holder)}, ${count(total - holders)} waiting`),
    el('ol', '', ...head.map(row)),
    ...(total > head.length ? [el('p', 'faint', `and ${count(total - head.length)} more`)] : []),
  ];
}
