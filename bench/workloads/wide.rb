# frozen_string_literal: true

# Calls 2,000 methods along random paths 40 deep, so that few samples share much of their stacks.

METHODS = 2000
METHODS.times do |index|
  eval(<<~RUBY, binding, __FILE__, __LINE__ + 1) # rubocop:disable all
    def step#{index}(depth)
      return 3000.times { nil } if depth.zero?

      send(:"step\#{(#{index} * 7 + rand(2) + 1) % METHODS}", depth - 1)
    end
  RUBY
end

deadline = Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) + 1.5
step0(40) while Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) < deadline
