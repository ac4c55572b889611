/** Work that runs beside a loop. If any of it fails, the loop ends with that error at its next `check`. */
export class SideTasks {
  #failure: { error: unknown } | undefined;

  /** Resolves when the work has ended, either way. */
  add(work: Promise<unknown>): Promise<void> {
    return work.then(
      () => undefined,
      (error: unknown) => {
        this.#failure ??= { error };
      },
    );
  }

  check(): void {
    if (this.#failure) throw this.#failure.error;
  }
}
