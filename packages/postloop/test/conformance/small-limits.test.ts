import { failureOf, onEveryRoute } from '../support/routes.js';
import { Stubborn } from './actors/stubborn.js';

onEveryRoute(
  (route) => {
    test('an error that is larger than maxMessageSize crosses whole', async () => {
      const stubborn = await route.spawn(Stubborn);
      const detail = 'x'.repeat(200);
      const error = await failureOf(stubborn.ask.fail(detail));
      expect(error).toMatchObject({ name: 'RangeError', message: 'Oops', code: 'MINE', detail });
      expect(error.stack).toContain('Stubborn.fail');
    });
  },
  { maxMessageSize: 256 },
);
