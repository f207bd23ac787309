// Drives the pages that flamegraph.c wrote into the working folder. Its argument is the name of the
// slowest method of fixtures/rules.rb.
'use strict';

require('./graph');
require('./tables');
require('./comparison');
