import { invalid } from "../api/refusals";

/** What a form was submitted with, by its fields' names. */
export class Values {
  constructor(private readonly data: FormData) {}

  /** As typed: for a password or a file's text. */
  raw(name: string): string {
    return String(this.data.get(name) ?? "");
  }

  text(name: string): string {
    return this.raw(name).trim();
  }

  /** Null when it is empty. */
  optional(name: string): string | null {
    return this.text(name) || null;
  }

  /** Of an input of type `number`. Null when it is empty. */
  number(name: string): number | null {
    return this.optional(name) === null ? null : Number(this.text(name));
  }

  checked(name: string): boolean {
    return this.data.has(name);
  }

  /** The values of the ticked boxes of one name. */
  all(name: string): string[] {
    return this.data.getAll(name).map(String);
  }

  json(name: string): unknown {
    try {
      return JSON.parse(this.text(name));
    } catch (error) {
      throw invalid(`That is not JSON: ${(error as Error).message}`, "Correct it, and save again.");
    }
  }
}
