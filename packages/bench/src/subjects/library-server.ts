// The thread or process that serves echoes through the library named in its arguments.
import { parentPort } from 'node:worker_threads';
import type { handleUnaryCall } from '@grpc/grpc-js';
import { birpcOver, comlinkOver, grpcEcho, service } from './library-service.js';

switch (process.argv[2]!) {
  case 'birpc':
    await birpcOver(parentPort!);
    break;
  case 'comlink': {
    const { expose, endpoint } = comlinkOver(parentPort!);
    expose(service, endpoint);
    break;
  }
  case 'grpc-js': {
    process.on('disconnect', () => process.exit());
    const { Server, ServerCredentials } = await import('@grpc/grpc-js');
    const echo: handleUnaryCall<unknown, unknown> = (call, reply) => reply(null, call.request);
    const server = new Server();
    server.addService({ echo: grpcEcho }, { echo });
    server.bindAsync('127.0.0.1:0', ServerCredentials.createInsecure(), (error, port) => {
      if (error) throw error;
      process.send!(port);
    });
  }
}
