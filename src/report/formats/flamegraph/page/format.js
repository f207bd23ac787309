// Amounts and names as people read them.
'use strict';
/* exported formatTime, formatAmount, formatPercent, shorterNames, placeOf */

function formatTime(nanoseconds) {
  const ms = nanoseconds / 1e6;
  if (ms >= 999.5) return `${(ms / 1000).toFixed(ms < 9995 ? 2 : 1)} s`;
  return `${ms.toFixed(ms > 0 && ms < 9.95 ? 1 : 0)} ms`;
}

function formatAmount(amount, unit) {
  if (unit === 'time') return formatTime(amount);
  const style = { maximumSignificantDigits: 3 };
  if (unit === 'objects') return `${amount.toLocaleString('en', style)} objects`;
  const power = Math.min(Math.floor(Math.log10(amount || 1) / 3), 4);
  const prefix = ['', 'k', 'M', 'G', 'T'][power];
  return `${(amount / 1000 ** power).toLocaleString('en', style)} ${prefix}B`;
}

function formatPercent(amount, whole) {
  return `${(whole && (100 * amount) / whole).toFixed(1)}%`;
}

// What to show where a name does not fit, best first. Braces stand for a block.
// captions.c does the same for the picture.
function shorterNames(name) {
  const [, block = '', rest] = name.match(/^(block (?:\(\d+ levels\) )?in )?(.*)$/s);
  const [, owner, method] = rest.match(/^(?:[^\s#.<(]+::)?([^\s#.<(:]+)([#.][^\s./]+)$/) ?? [];
  if (owner && !/^[a-z_]/.test(owner)) {
    return [block + owner + method, block + method, block ? `{${method}}` : method];
  }
  const file = rest.match(/^(?:\S+\/|.* (?:of|at) (?:\S+\/)?)([^\s/]+)$/)?.[1];
  return [file ?? rest];
}

function placeOf({ file }, line) {
  return file && line ? `${file}:${line}` : file;
}
