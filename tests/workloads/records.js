// records.js SECONDS: sorts, serializes and searches records, through each of V8's compilers.
const depth = (n) => (n < 2 ? 1 : depth(n - 1) + depth(n - 2));
const deadline = process.cpuUsage().user + process.argv[2] * 1e6;

while (process.cpuUsage().user < deadline) {
  const records = Array.from({ length: 500 }, (_, id) => ({ id, name: `n${(id * 7919) % 300}` }));
  const totals = new Map();

  records.sort((a, b) => (a.name < b.name ? -1 : +(a.name > b.name)));
  for (const { id, name } of JSON.parse(JSON.stringify(records)))
    if (/^n\d*5$/.test(name)) totals.set(name, (totals.get(name) ?? 0) + id + depth(15));
}
