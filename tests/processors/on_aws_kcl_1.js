// A record processor on aws-kcl 0.7, the client of KCL 1.x. It prints what a `Ledger` reads.
const kcl = require('aws-kcl-1');

let shardId;

kcl({
  initialize(given, done) {
    shardId = given.shardId;
    done();
  },
  processRecords({ records }, done) {
    for (const { data } of records) console.log(JSON.stringify({ shardId, data }));
    done();
  },
  shutdownRequested: ({ checkpointer }, done) => checkpointer.checkpoint(() => done()),
  shutdown({ reason, checkpointer }, done) {
    console.error(`${shardId} shuts down: ${reason}`);
    if (reason === 'TERMINATE') checkpointer.checkpoint(() => done());
    else done();
  },
}).run();
