// For the pages and the tests that drive them. scripts/lint runs this.
'use strict';

const { recommended } = require('@eslint/js').configs;

const readonly = (...names) => Object.fromEntries(names.map((name) => [name, 'readonly']));

module.exports = [
  recommended,
  {
    rules: {
      eqeqeq: 'error',
      'max-len': ['error', 100],
      'no-eval': 'error',
      'no-shadow': 'error',
      'no-var': 'error',
      'prefer-const': 'error',
      semi: 'error',
      // Names come from the profiled program, and must never be parsed as markup.
      'no-restricted-properties': [
        'error',
        ...['innerHTML', 'outerHTML', 'insertAdjacentHTML'].map((property) => ({ property })),
      ],
    },
  },
  {
    files: ['src/**'],
    languageOptions: { sourceType: 'script', globals: readonly('document', 'window', 'Option') },
  },
  {
    ignores: ['src/**'],
    languageOptions: {
      sourceType: 'commonjs',
      // The last two are for the functions that a test runs in its page.
      globals: readonly('process', 'URL', 'document', 'window'),
    },
  },
];
