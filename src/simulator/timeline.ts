/** A time, then a message id to break ties. */
export type Position = [time: number, id: number];

const compare = (a: Position, b: Position): number => a[0] - b[0] || a[1] - b[1];

/** Items kept in time order, so that reading a page costs the page and not the whole channel. */
export class Timeline<T> {
  private readonly entries: { position: Position; item: T }[] = [];
  private readonly positions = new Map<T, Position>();

  /** Adds the item, or moves it forward. */
  advance(item: T, position: Position): void {
    const previous = this.positions.get(item);
    if (previous && compare(previous, position) >= 0) return;
    if (previous) this.entries.splice(this.countBefore(previous), 1);
    this.entries.splice(this.countBefore(position), 0, { position, item });
    this.positions.set(item, position);
  }

  *newestFirst(before?: Position): Generator<{ position: Position; item: T }> {
    for (let index = before ? this.countBefore(before) : this.entries.length; index > 0; index--) {
      const entry = this.entries[index - 1];
      if (entry) yield entry;
    }
  }

  oldestFirst(): T[] {
    return this.entries.map((entry) => entry.item);
  }

  private countBefore(position: Position): number {
    let [low, high] = [0, this.entries.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      const entry = this.entries[middle];
      if (entry && compare(entry.position, position) < 0) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
