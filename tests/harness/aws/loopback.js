// kinesis-local listens on every interface and has no option against it.
const server = require('net').Server.prototype;
const listen = server.listen;
server.listen = function (port, ...rest) {
  return listen.call(this, port, '127.0.0.1', ...rest.filter((argument) => typeof argument === 'function'));
};
