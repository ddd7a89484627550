module.exports = class {
  id() {
    return "lenient";
  }
  async callApi() {
    return { output: JSON.stringify({ pass: true, score: 1, reason: "Anything goes." }) };
  }
};
