// A table whose rows can be sorted and chosen.
'use strict';
/* exported drawTable */
/* global make */

const ROWS_AT_ONCE = 100;

function drawHeading(column, { sort, onSort }) {
  const heading = make('th', { scope: 'col', className: column.isName ? 'name' : '' });
  if (!onSort) return Object.assign(heading, { textContent: column.title });
  if (column.key === sort.key) {
    const descends = Boolean(column.isName) === sort.reversed;
    heading.setAttribute('aria-sort', descends ? 'descending' : 'ascending');
  }
  const button = make('button', { type: 'button', title: column.hint ?? '' }, column.title);
  button.dataset.key = `sort ${column.key}`;
  button.addEventListener('click', () =>
    onSort(column.key === sort.key && !sort.reversed ? `-${column.key}` : column.key));
  heading.append(button);
  return heading;
}

function drawTableRow(row, { columns, isChosen, onChoose }) {
  const cells = columns.map(({ show, isName }) => {
    if (!isName) return make('td', {}, ...show(row));
    const button = make('button', { type: 'button' }, ...show(row));
    button.dataset.key = `row ${button.textContent}`;
    button.setAttribute('aria-pressed', Boolean(isChosen?.(row)));
    return make('td', { className: 'name' }, button);
  });
  const element = make('tr', {}, ...cells);
  element.addEventListener('click', () => window.getSelection().type === 'Range' || onChoose(row));
  return element;
}

// A column has a `key`, a `title`, a `value` to sort by, and `show`, which gives a cell's children.
// Names ascend and numbers descend, unless the table's `sort` is `reversed`.
function drawTable(element, table) {
  const { columns, sort } = table;
  const { value, isName } = columns.find(({ key }) => key === sort.key) ?? columns[0];
  const sign = (isName ? 1 : -1) * (sort.reversed ? -1 : 1);
  const rows = table.rows.map((row) => [value(row), row])
    .sort(([a], [b]) => sign * ((a > b) - (a < b)));

  const body = make('tbody');
  const more = make('button', { type: 'button', className: 'more' });
  const showMore = () => {
    const next = rows.splice(0, ROWS_AT_ONCE);
    body.append(...next.map(([, row]) => drawTableRow(row, table)));
    more.hidden = rows.length === 0;
    more.textContent = `Show more of the other ${rows.length.toLocaleString('en')}`;
  };
  more.addEventListener('click', showMore);
  showMore();

  const focused = element.contains(document.activeElement) && document.activeElement.dataset.key;
  const head = make('thead', {}, make('tr', {}, ...columns.map((it) => drawHeading(it, table))));
  const none = make('p', { className: 'faint' }, table.none ?? 'None.');
  element.replaceChildren(make('table', {}, head, body), table.rows.length > 0 ? more : none);
  if (!focused) return;
  const buttons = [...element.querySelectorAll('button')];
  buttons.find(({ dataset }) => dataset.key === focused)?.focus({ preventScroll: true });
}
