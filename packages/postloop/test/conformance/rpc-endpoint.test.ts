import { failureOf, onEveryRoute } from '../support/routes.js';
import { nextEvent } from '../support/world.js';
import { Deaf, Echo } from './actors/endpoints.js';

onEveryRoute((route) => {
  async function spawnEcho() {
    const [witness, ref] = route.witness();
    return { witness, echo: await route.spawn(Echo, { args: [ref] }) };
  }

  test('a send reaches receive and an ask reaches receiveAndReply, once each', async () => {
    const { witness, echo } = await spawnEcho();
    echo.send('hello');
    expect(await echo.with({ timeout: 20_000 }).ask('hi')).toBe('hi');
    echo.send(null);
    expect(await witness._has(2)).toEqual(['hello', null]);
  });

  test('an endpoint can answer with its own ref, which works', async () => {
    const { echo } = await spawnEcho();
    const same = (await echo.ask('self')) as typeof echo;
    expect(same.uri).toBe(echo.uri);
    expect(await same.ask('Echo')).toBe('Echo');
  });

  test('sendFailure rejects the ask, and is no business of onError', async () => {
    const { witness, echo } = await spawnEcho();
    expect((await failureOf(echo.ask('fail'))).message).toBe('Oops');
    echo.send('next');
    expect(await witness._has(1)).toEqual(['next']);
  });

  test('a failure that cannot be sent rejects the ask as not serialisable', async () => {
    const { echo } = await spawnEcho();
    const error = await failureOf(echo.ask('fail with a function'));
    expect(error).toMatchObject({ code: 'RPC_NOT_SERIALIZABLE', outcome: 'unknown' });
    expect(error.message).toContain('error.retry');
  });

  test('a context can be kept and answered from a later turn, and only the first answer counts', async () => {
    const { echo } = await spawnEcho();
    const kept = echo.ask('keep');
    expect(await echo.ask('twice')).toBe('twice');
    echo.send('answer');
    expect(await kept).toBe('kept');
  });

  test('a stack overflow or a failed allocation fails that ask, and the endpoint goes on', async () => {
    const { witness, echo } = await spawnEcho();
    await expect(echo.ask('overflow')).rejects.toThrow('Maximum call stack size exceeded');
    await expect(echo.ask('overflow')).rejects.toThrow('Maximum call stack size exceeded');
    await expect(echo.ask('exhaust')).rejects.toThrow('allocation failed');
    expect(await echo.ask(100)).toBe(100);
    expect(await witness._has(3)).toEqual(['RangeError', 'RangeError', 'RangeError']);
  });

  test('an endpoint without handlers says which one it lacks', async () => {
    const deaf = await route.spawn(Deaf);
    await expect(deaf.ask('hello')).rejects.toThrow('it has no receiveAndReply()');
    const event = nextEvent(route.host, 'endpointError');
    deaf.send('hello');
    expect(await event).toMatchObject({ error: { message: expect.stringContaining('it has no receive()') } });
    const asActor = deaf.ask as unknown as { add(): Promise<void> };
    await expect(asActor.add()).rejects.toThrow('ref.ask(message)');
  });
});
