// A comparison's verdict and its table, in the words of the text form.
'use strict';
/* exported drawComparison */
/* global ui, make */

// A row stands for a method with its blocks. `onChoose` is given those that the graph has.
function drawComparison(profile, onChoose) {
  const { verdict, heading, sentences, titles, rows, notes } = profile.about.comparison;
  const drawRow = ({ cells, name, remark, finding }) => {
    const methods = profile.methods.filter(
      (method) => method.name === name || method.name.endsWith(` in ${name}`));
    const link = make(methods.length > 0 ? 'button' : 'span', {}, name);
    if (methods.length > 0) link.addEventListener('click', () => onChoose(new Set(methods)));
    return make('tr', { className: finding }, ...cells.map((cell) => make('td', {}, cell)),
      make('td', { className: 'name' }, link, remark));
  };
  const headings =
    [...titles.cells, titles.name].map((title) => make('th', { scope: 'col' }, title));
  headings.at(-1).className = 'name';
  ui.title.textContent = heading;
  ui.title.className = verdict;
  ui.comparison.append(
    make('p', {}, sentences.join(' ')),
    make('table', {}, make('thead', {}, make('tr', {}, ...headings)),
      make('tbody', {}, ...rows.map(drawRow))),
    make('p', { className: 'faint' }, [...notes, 'The graph is of a mean new run.'].join(' ')),
  );
  ui.comparison.hidden = false;
}
