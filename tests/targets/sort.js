// Sorts 100,000 times, once it has read a line. V8 runs the builtin from a copy of its own file.
console.log('ready');
process.stdin.once('data', () => {
  let length = 0;
  for (let i = 0; i < 100000; i++) length += [3, 1, i].sort().length;
  console.log('sorted', length, [1.5, 2.5].indexOf(9.5));
  process.exit(0);
});
