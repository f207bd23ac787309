// The sets of threads that can be chosen. A set's key means the same in a later profile.
'use strict';
/* exported threadGroups */

const CPU = 1;

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return [...groups];
}

// All; then those that share a name, or all of one but its numbers, as a pool's do; then each
// process with its threads. The busiest come first.
function threadGroups(profile) {
  const { threads } = profile.about;
  const cpu = profile.weighThreads(CPU);
  const order = [...threads.keys()].sort((a, b) => cpu[b] - cpu[a]);
  const groups = [{ key: '', name: 'All threads', threads: order }];

  const names = groupBy(order, (index) => threads[index].name);
  const pools = groupBy(order, (index) => threads[index].name.replace(/\d+/g, '*'));
  const isOneName = (own) => own.every((index) => threads[index].name === threads[own[0]].name);
  for (const [name, own] of [...pools.filter(([, each]) => !isOneName(each)), ...names]) {
    if (own.length < 2) continue;
    groups.push({ key: `name:${name}`, name: `${name} (${own.length} threads)`, threads: own });
  }

  const processes = groupBy(order, (index) => threads[index].pid);
  for (const [pid, own] of processes) {
    const isOneOfMany = processes.length > 1;
    if (isOneOfMany) groups.push({ key: `${pid}`, name: `Process ${pid}`, threads: own });
    // A process that execs keeps its pid, and numbers its threads afresh.
    for (const [serial, same] of groupBy(own, (index) => threads[index].serial)) {
      const { title } = threads[same[0]];
      const name = isOneOfMany ? `${pid}: ${title}` : title;
      groups.push({ key: `${pid}:${serial}`, name, threads: same });
    }
  }
  return groups;
}
