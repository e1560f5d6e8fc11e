// The members, the figures, the plots and the sessions.

import {$, bytes, count, el, every, explain, get, hex, pill, rate, seconds, show, signIn} from './page.js';
import {plot} from './plot.js';
import {browse, forget} from './tree.js';

const roleColours = {standalone: 'green', leader: 'green', follower: 'blue', observer: 'faint', looking: 'amber', unreachable: 'red'};

function memberRow(m, status) {
  const up = m.role !== 'unreachable';
  return el('tr', {title: m.error ?? m.line ?? ''},
    el('td', '', el('b', '', String(m.id)), m.id === status.id ? ' · this one' : '', el('span', 'faint', m.peer ?? '')),
    el('td', '', pill(roleColours[m.role], m.role)),
    el('td', 'number mono', up ? hex(m.zxid) : '–'),
    el('td', 'number', up ? count(m.lag) : '–'),
    el('td', {agrees: 'green', differs: 'red'}[m.tree] ?? 'faint', m.tree));
}

function health({id, members}) {
  const serves = m => m.role !== 'unreachable' && m.role !== 'looking';
  if (members.some(m => m.tree === 'differs')) return ['red', 'Trees differ'];
  if (!members.some(m => m.id === id && serves(m))) return ['red', 'Not serving'];
  return members.every(serves) ? ['green', 'Healthy'] : ['amber', `${members.filter(serves).length} of ${members.length} serving`];
}

async function showMembers() {
  const status = await get('status').catch(() => null);
  const [colour, text] = status ? health(status) : ['red', 'No answer'];
  Object.assign($('health'), {className: 'pill ' + colour, textContent: text});
  document.body.classList.toggle('stale', !status);
  if (!status) return;
  $('about').textContent = `member ${status.id} · ${status.version}`;
  show($('members'), ...status.members.map(m => memberRow(m, status)));
}

// quantile estimates from a histogram, as if each bucket's requests were spread evenly.
function quantile(q, counts, bounds) {
  let rank = q * counts.reduce((a, b) => a + b);
  for (const [i, n] of counts.entries()) {
    const low = bounds[i - 1] ?? 0;
    if (n > 0 && rank <= n) return low + ((bounds[i] ?? low) - low) * rank / n;
    rank -= n;
  }
  return null;
}

const plotRate = plot($('rate'), {reads: 'blue', writes: 'green'}, rate, 10);
const plotLatency = plot($('latency'), {median: 'blue', p99: 'amber'}, seconds, 100e-6);
let previous = null;

async function showFigures() {
  const before = previous, now = previous = await get('stats').catch(() => null);
  if (!now) return;
  show($('figures'), ...Object.entries({
    Nodes: count(now.nodes), 'Ephemeral nodes': count(now.ephemerals), Data: bytes(now.dataBytes),
    Sessions: count(now.sessions), 'Connections here': count(now.connections), 'Watches here': count(now.watches),
  }).map(([name, value]) => el('div', '', el('dt', '', name), el('dd', '', value))));

  const answered = now.latency.map((n, i) => n - before?.latency[i]);
  const known = before && now.time > before.time && answered.every(n => n >= 0); // a restart sets the counts back
  plotRate(now.time, ['reads', 'writes'].map(kind => known ? 1000 * Math.max(0, now[kind] - before[kind]) / (now.time - before.time) : null));
  plotLatency(now.time, [0.5, 0.99].map(q => known ? quantile(q, answered, now.latencyBounds) : null));
}

function sessionRow({id, timeoutMillis, connection: c}) {
  return el('tr', '',
    el('td', 'mono', hex(id), c?.addr ? el('span', 'faint', c.addr) : ''),
    el('td', 'number', seconds(timeoutMillis / 1000)),
    ...(c ? [el('td', 'number', count(c.requests)), el('td', 'number', count(c.watches))]
      : [el('td', {className: 'number faint', colSpan: 2}, 'not connected here')]));
}

async function showSessions() {
  try {
    const {total, sessions} = await get('sessions');
    $('session-note').textContent = total === 0 ? 'None' : total > sessions.length ? `The newest ${count(sessions.length)} of ${count(total)}` : '';
    show($('sessions'), ...sessions.map(sessionRow));
  } catch (error) {
    $('session-note').textContent = explain(error);
    show($('sessions'));
  }
}

let user = null;

function become(name, password) {
  user = name;
  signIn(user && `${user}:${password}`);
  $('account').textContent = user ? `Sign out ${user}` : 'Sign in';
  forget();
  browse();
  showSessions();
}

$('account').onclick = () => user ? become(null) : $('sign-in').showModal();
$('sign-in').onsubmit = event => {
  if (event.submitter.value === 'ok') become($('user').value, $('password').value);
  $('password').value = '';
};

every(2000, showMembers);
every(1000, showFigures);
every(2000, showSessions);
every(1000, browse);
