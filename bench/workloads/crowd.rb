# frozen_string_literal: true

# A busy thread beside many that wait. Usage: crowd.rb THREADS [GIGABYTES]

require_relative 'harness'

queue = Queue.new
Fixture.settle(Array.new(Integer(ARGV[0])) { Thread.new { Harness.at_depth(30) { queue.pop } } })
ballast = Array.new(Integer(ARGV.fetch(1, 0)) * 1000) { 'x' * 1_000_000 }
Harness.repeat { Fixture.count_to(1000 + ballast.size) }
