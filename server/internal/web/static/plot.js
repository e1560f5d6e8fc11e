// A plot of the last two minutes.

import {el} from './page.js';

const span = 120_000;

function svg(tag, attributes) {
  const e = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) e.setAttribute(name, value);
  return e;
}

// roundUp returns the least of 1, 2, 4, 6, 10, 20, ... that holds n, so that half of it is round too.
function roundUp(n) {
  const power = 10 ** Math.floor(Math.log10(n));
  return power * [1, 2, 4, 6, 10].find(step => step * power >= n);
}

// plot draws in a card. It returns a function that adds one value, or null, to each series.
export function plot(card, series, format, leastTop) {
  const y = el('div', 'y'), x = el('div', 'x');
  const picture = svg('svg', {viewBox: '0 0 100 100', preserveAspectRatio: 'none', role: 'img', 'aria-label': card.textContent});
  picture.append(svg('path', {class: 'grid', d: 'M0 0H100M0 50H100M0 100H100'}));
  const lines = Object.entries(series).map(([name, colour]) => {
    const line = {area: svg('path', {class: 'area ' + colour}), path: svg('path', {class: 'series ' + colour}), now: el('b', '')};
    picture.append(line.area, line.path);
    card.firstChild.append(el('span', 'legend ' + colour, name + ' ', line.now));
    return line;
  });
  card.append(el('div', 'chart', y, picture, x));

  let samples = [];
  return (time, values) => {
    samples = [...samples.filter(s => s.time > time - span && s.time < time), {time, values}];
    // The window widens as samples come, so a page just opened is not nearly empty.
    const width = Math.max(10_000, time - samples[0].time);
    const top = roundUp(Math.max(leastTop, ...samples.flatMap(s => s.values)));
    y.replaceChildren(...[format(top), format(top / 2), '0'].map(label => el('span', '', label)));
    x.replaceChildren(el('span', '', `${Math.round(width / 1000)} s ago`), el('span', '', 'now'));
    lines.forEach((line, i) => {
      const runs = [[]];
      for (const s of samples) {
        if (s.values[i] === null) runs.push([]);
        else runs.at(-1).push([100 - 100 * (time - s.time) / width, 100 - 100 * s.values[i] / top]);
      }
      const drawn = runs.filter(run => run.length > 0);
      line.path.setAttribute('d', drawn.map(run => `M${run[0]}L${run.join(' ')}`).join(''));
      line.area.setAttribute('d', drawn.map(run => `M${run[0][0]},100L${run.join(' ')}V100Z`).join(''));
      line.now.textContent = values[i] === null ? '–' : format(values[i]);
    });
  };
}
