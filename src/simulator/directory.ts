import { createHash } from 'node:crypto';

export interface Person {
  id: string;
  name: string | null;
  mail: string;
  /** A guest is invited into our tenant; a stranger belongs to another one. */
  kind: 'member' | 'guest' | 'stranger';
  tenantId: string;
}

/** The same label gives the same id in every run, so that a config outlives a simulator. */
export function guid(label: string): string {
  const hex = createHash('sha256').update(label).digest('hex');
  return `${hex.slice(0, 8)}-${hex.slice(8, 12)}-4${hex.slice(13, 16)}-8${hex.slice(17, 20)}-${hex.slice(20, 32)}`;
}

export function principalName(person: Person): string {
  return person.kind === 'guest' ? `${person.mail.replace('@', '_')}#EXT#@contoso.example` : person.mail;
}

export class Directory {
  readonly tenantId = guid('tenant');
  private readonly everyone: Person[] = [];
  readonly people = {
    owner: this.add({ name: 'Dana Whitfield', mail: 'dana@contoso.example' }),
    colleague: this.add({ name: 'Ravi Menon', mail: 'ravi@contoso.example' }),
    guest: this.add({ name: 'Greta Lind', mail: 'greta@fabrikam.example', kind: 'guest' }),
    stranger: this.add({ name: 'Sam Okafor', mail: 'sam@northwind.example', kind: 'stranger' }),
  };

  add(details: Partial<Person> = {}): Person {
    const label = `person${this.everyone.length}`;
    const person: Person = {
      id: guid(label),
      name: label,
      mail: `${label}@contoso.example`,
      kind: 'member',
      tenantId: details.kind === 'stranger' ? guid('another tenant') : this.tenantId,
      ...details,
    };
    this.everyone.push(person);
    return person;
  }

  withMail(mail: string): Person[] {
    return this.everyone.filter((person) => person.kind !== 'stranger' && person.mail === mail.toLowerCase());
  }

  /** As in Graph, a guest is not found by their own address, and a stranger not at all. */
  find(idOrPrincipalName: string): Person | undefined {
    const wanted = idOrPrincipalName.toLowerCase();
    return this.everyone.find(
      (person) => person.kind !== 'stranger' && [person.id, principalName(person).toLowerCase()].includes(wanted),
    );
  }
}
