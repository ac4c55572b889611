const cart = (price: string): string => `export function total(items) {
  return items.reduce((sum, item) => sum + ${price}, 0);
}
`;

/** The demo's project as it starts, with one bug. */
export const SHOP = {
  'README.md': '# Shop\n\nA made-up project for the demo. `node --test` runs its tests.\n',
  'cart.mjs': cart('item.price'),
};

export const FIX = { write: 'cart.mjs', text: cart('item.price * item.quantity') };

export const TEST = {
  write: 'cart.test.mjs',
  text: `import assert from 'node:assert';
import test from 'node:test';
import { total } from './cart.mjs';

test('three mugs cost three times as much as one', () => {
  assert.equal(total([{ price: 8, quantity: 3 }]), 24);
});
`,
};
