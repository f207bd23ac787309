# frozen_string_literal: true

# Gives each task, which makes ARGV[1] objects, a thread or a process of its own, as ARGV[0] says.

require_relative 'harness'

def task
  Array.new(Integer(ARGV[1])) { [] }
end

def in_process
  Process.wait(fork do
    task
    exit!(true)
  end)
end

Harness.repeat { ARGV[0] == 'fork' ? in_process : Thread.new { task }.join }
