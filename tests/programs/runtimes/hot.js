// Spends its time in hotLoop and allocates in makeBuffers. It then waits for its input to end.
function hotLoop(count) {
    let sum = 0;
    for (let i = 0; i < count; i++) sum = (sum * 31 + i) % 1000003;
    return sum;
}

function makeBuffers(count) {
    let bytes = 0;
    for (let i = 0; i < count; i++) bytes += new ArrayBuffer(4321).byteLength;
    return bytes;
}

function rest() {
    require("fs").writeSync(1, process.pid + "\n");
    require("fs").readFileSync(0);
}

let total = 0;
for (let round = 0; round < 200; round++) total += hotLoop(300000) + makeBuffers(100);
rest();
