// Hot code, exceptions, timers, a child, a worker and a signal, and then the state of its signals.
const child = require('child_process');
const crypto = require('crypto');
const fs = require('fs');
const { Worker } = require('worker_threads');
const zlib = require('zlib');

async function main() {
  let sum = 0;
  for (let i = 0; i < 20000; i++) {
    sum += JSON.stringify({ i }).length + [1.5, 2.5].indexOf(i) + [3, 1, i].sort()[0];
    try {
      if (i % 5000 === 0) null.member;
    } catch (error) {
      sum += error.message.length;
    }
  }
  console.log(sum, /(a+)b/.exec('caaab')[1], 10n ** 30n);
  console.log(crypto.createHash('sha256').update(zlib.gzipSync('text')).digest('hex'));
  console.log(child.execSync('echo child').toString().trim());
  const worker = new Worker('require("worker_threads").parentPort.postMessage(6 * 7)', { eval: true });
  console.log(await new Promise((resolve) => worker.once('message', resolve)));
  await worker.terminate();
  const alive = setInterval(() => {}, 1000);
  console.log(await new Promise((resolve) => {
    process.once('SIGUSR2', resolve);
    process.kill(process.pid, 'SIGUSR2');
  }));
  clearInterval(alive);
  console.log(fs.readFileSync('/proc/self/status', 'utf8').match(/^Sig[BIC].*/gm).join('\n'));
  process.exitCode = 3;
}

main();
