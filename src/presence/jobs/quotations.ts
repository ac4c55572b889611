import { count } from '../../runtime/words.ts';
import { asTeamsError } from '../../teams/errors.ts';
import type { Author, Message, Quote, SharedFile } from '../../teams/message.ts';
import type { Image, Source } from '../../teams/teams.ts';
import { labelOf, type Quotation } from './prompt.ts';

const MAX_IMAGES = 5;
const MAX_SNIPPETS = 5;

/** Turns messages into text for one prompt, and keeps account of what comes along and what is left out. */
export class Quotations {
  readonly images: string[] = [];
  readonly files: SharedFile[] = [];
  readonly unreadable: string[] = [];
  /** The messages that were left out for who wrote them. */
  readonly withheld = new Set<string | Quote>();
  #snippets = 0;

  constructor(
    private readonly source: Pick<Source, 'snippet' | 'image'>,
    private readonly mayInstruct: (author: Author) => Promise<boolean>,
  ) {}

  /** An app's post counts only if it is `pointedAt`, and never if the app posted it for an outsider. */
  async admits({ id, author, app }: Message, pointedAt: boolean): Promise<boolean> {
    const person = author ?? app?.onBehalfOf;
    const admitted = Boolean(author || (app && pointedAt)) && (!person || (await this.mayInstruct(person)));
    if (!admitted) this.withheld.add(id);
    return admitted;
  }

  /** A message with its cards, snippets and quotes. */
  async whole(message: Message): Promise<string> {
    this.images.push(...message.images);
    this.files.push(...(message.files ?? []));
    this.unreadable.push(...message.unreadable);
    const parts = [message.text];
    for (const quote of message.quotes) {
      // Otherwise an outsider's words would come in with any colleague's reply to them.
      if (quote.sender && !(await this.mayInstruct(quote.sender))) this.withheld.add(quote.messageId ?? quote);
      else {
        const quotation = await this.attached(quote);
        if (quotation.text) parts.push(`[${labelOf(quotation)}]\n${quotation.text}`);
      }
    }
    return parts.filter(Boolean).join('\n');
  }

  /** A quote as its own message shows it. Only a snippet's code has to be fetched. */
  async attached({ kind, messageId, author, text, images = [], src }: Quote): Promise<Quotation> {
    this.images.push(...images);
    if (!src) return { kind: kind ?? (messageId ? 'preview' : 'message'), source: author, text };
    const tooMany = ++this.#snippets > MAX_SNIPPETS;
    if (tooMany) this.unreadable.push(`a code snippet (I take ${MAX_SNIPPETS} at most)`);
    const code = tooMany ? '' : await this.orNote('a code snippet', this.source.snippet(src));
    return { kind: 'snippet', source: text, text: code ?? '' };
  }

  async fetchImages(takesImages: boolean): Promise<Image[]> {
    const sources = [...new Set(this.images)];
    const taken = sources.slice(0, takesImages ? MAX_IMAGES : 0);
    const why = takesImages ? `I take ${MAX_IMAGES} at most` : 'this agent takes none';
    if (sources.length > taken.length)
      this.unreadable.push(`${count(sources.length - taken.length, 'image')} (${why})`);
    const images = await Promise.all(taken.map((src) => this.orNote('an image', this.source.image(src))));
    return images.flatMap((image) => image ?? []);
  }

  orNote<T>(what: string, reading: Promise<T>): Promise<T | undefined> {
    return reading.catch(
      (error) => void this.unreadable.push(`${what} (${asTeamsError(error).message.replace(/\.$/, '')})`),
    );
  }
}
