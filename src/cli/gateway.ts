export async function serveMcp(): Promise<void> {}
export async function serveCallback(): Promise<void> {}
