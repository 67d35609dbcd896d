import { ApiError } from "./api.js";

/** Something that a button asks of the server: whether it is under way, and why it was refused. */
export class Action {
  isBusy = false;
  error = null;

  /** Runs `work`, unless that is under way already; whether it succeeded. */
  async run(work) {
    if (this.isBusy) return false;
    this.isBusy = true;
    this.error = null;
    try {
      await work();
      return true;
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      this.error = error.message;
      return false;
    } finally {
      this.isBusy = false;
    }
  }
}
