export const RULES = `Be kind. ${input}`;
