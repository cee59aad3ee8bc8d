// Waits two seconds in Node's event loop, once it has read a line.
console.log('ready');
process.stdin.once('data', () => {
  console.log('waiting');
  const start = performance.now();
  setTimeout(() => {
    console.log('took', Math.round(performance.now() - start));
  }, 2000);
});
