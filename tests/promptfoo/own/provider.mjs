export default class {
  constructor({ config }) {
    this.end = config.end;
  }
  id() {
    return "own";
  }
  async callApi(prompt, { vars }) {
    return { output: prompt.toUpperCase() + this.end, metadata: { user: vars.user } };
  }
}
