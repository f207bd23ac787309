// The table of processes.
'use strict';
/* exported listProcesses, fateOf */
/* global ui, make, clockOf */

const fateOf = ({ signal }) => (signal ? `died of ${signal}` : 'ended');

// `chosen` is a pid as text, or '' for all.
function listProcesses({ from, to, processes, labels }, chosen, onChoose) {
  const drawRow = (pid, name, cells) => {
    const choice = make('input', { type: 'radio', name: 'pid', checked: pid === chosen });
    const row = make('tr', {}, make('td', {}, make('label', {}, choice, name)),
      ...cells.map((text) => make('td', { textContent: text, title: text })));
    row.addEventListener('click', () => choice.checked || choice.click());
    choice.addEventListener('change', () => onChoose(pid));
    return row;
  };
  const share = (ms) => `${(ms / 10 / (to - from || 1)).toFixed(0)}%`;
  const sum = (key) => processes.reduce((total, process) => total + process[key], 0);
  const seen = (process) =>
    `${clockOf(process.from)}${process.ended ? `, ${fateOf(process)} at` : ' to'} ` +
    clockOf(process.to);
  const hadFocus = ui.processes.contains(document.activeElement);
  ui.processes.replaceChildren(
    drawRow('', `All ${processes.length}`,
      ['', share(sum('cpu_ms')), share(sum('gvl_wait_ms')), '', '']),
    ...processes.toSorted((a, b) => b.cpu_ms - a.cpu_ms).map((process) =>
      drawRow(`${process.pid}`, process.pid, [
        process.ruby, share(process.cpu_ms), share(process.gvl_wait_ms), seen(process),
        process.title,
      ])),
  );
  if (hadFocus) ui.processes.querySelector(':checked')?.focus();
  ui.labels.replaceChildren(...labels.map((label) => new Option(label)));
}
