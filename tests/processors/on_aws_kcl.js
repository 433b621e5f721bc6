// A record processor on aws-kcl. It prints what a `Ledger` reads, and checkpoints only when it is ending.
const kcl = require('aws-kcl');

let shardId;
const checkpoint = ({ checkpointer }, done) => checkpointer.checkpoint(() => done());

kcl({
  initialize(given, done) {
    shardId = given.shardId;
    done();
  },
  processRecords({ records }, done) {
    for (const { data } of records) console.log(JSON.stringify({ shardId, data }));
    done();
  },
  shardEnded: checkpoint,
  shutdownRequested: checkpoint,
  leaseLost(given, done) {
    console.error(`${shardId} says goodbye`);
    done();
  },
}).run();
