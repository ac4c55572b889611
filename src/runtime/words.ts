import { DAY, HOUR, MINUTE, SECOND } from './time.ts';

/** One line of at most `max` characters, never cut inside one. */
export function shorten(text: string, max: number): string {
  const characters = Array.from(
    text
      .replace(/\s+/g, ' ')
      .trim()
      .slice(0, 2 * max + 2),
  );
  return characters.length > max ? `${characters.slice(0, max).join('').trimEnd()}…` : characters.join('');
}

export function count(n: number, noun: string): string {
  return `${n} ${noun}${n === 1 ? '' : 's'}`;
}

/** Such as 20,000. `toLocaleString` would load locale data, which costs an idle daemon megabytes. */
export const figure = (n: number): string => String(n).replace(/\B(?=(\d{3})+$)/g, ',');

export function duration(ms: number): string {
  if (ms < MINUTE) return `${Math.max(0, Math.round(ms / SECOND))} s`;
  if (ms < HOUR) return `${Math.floor(ms / MINUTE)} min`;
  if (ms < 2 * DAY) return `${Math.floor(ms / HOUR)} h ${Math.floor((ms % HOUR) / MINUTE)} min`;
  return count(Math.floor(ms / DAY), 'day');
}

/** Other people's text, with nothing in it that a terminal would obey. */
export function printable(text: string): string {
  return text.replace(/[^\P{Cc}\n\t]/gu, '�');
}
