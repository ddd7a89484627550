const TONE: string = "Be brief.";
export const RULES = `Be helpful. ${TONE} You work for ${shop}.`;
