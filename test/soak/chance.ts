import { seededIntegers } from '../support/random.ts';

/** A stream of choices that depends only on its label. */
export function chanceFrom(label) {
  const draw = seededIntegers(label);
  const below = (limit) => draw() % limit;
  return {
    below,
    oneIn: (times) => below(times) === 0,
    pick: (items) => items[below(items.length)],

    /** Draws names by weight. Each comes once before any comes twice, so that a short run meets them all. */
    deck(weights) {
      const cards = Object.keys(weights);
      return () => {
        if (!cards.length) cards.push(...Object.entries(weights).flatMap(([name, count]) => Array(count).fill(name)));
        return cards.splice(below(cards.length), 1)[0];
      };
    },

    /** Does one of the `[weight, action]` entries at each call, and counts it in `tally`. */
    player(entries, tally) {
      const draw = this.deck(Object.fromEntries(Object.entries(entries).map(([name, [weight]]) => [name, weight])));
      return (...args) => {
        const name = draw();
        tally[name] = (tally[name] ?? 0) + 1;
        return entries[name][1](...args);
      };
    },
  };
}
