// A record processor on aws-kcl that ends a shard by naming its last record. It prints each record's data.
const kcl = require('aws-kcl');

let last;

kcl({
  initialize: (given, done) => done(),
  processRecords({ records }, done) {
    for (const { data, sequenceNumber } of records) {
      console.log(Buffer.from(data, 'base64').toString());
      last = sequenceNumber;
    }
    done();
  },
  shardEnded: ({ checkpointer }, done) => checkpointer.checkpoint(last, () => done()),
  shutdownRequested: (given, done) => done(),
  leaseLost: (given, done) => done(),
}).run();
