// SPDX-License-Identifier: GPL-2.0-or-later
// frames_cpp ROUNDS: works under templates, a virtual call and a lambda, and throws once.
#include <cstdlib>
#include <functional>
#include <stdexcept>

namespace shapes
{
volatile long sink;

template <typename Number> __attribute__((noipa)) void count(Number rounds)
{
	for (Number i = 0; i < rounds; i++)
		sink = sink + 1;
	throw std::runtime_error("counted");
}

struct Shape {
	virtual ~Shape() = default;
	virtual void draw(long rounds) const = 0;
};

struct Circle : Shape {
	__attribute__((noipa)) void draw(long rounds) const override
	{
		std::function<void()> work = [rounds] { count(rounds); };

		work();
	}
};
} // namespace shapes

int main(int argc, char **argv)
{
	shapes::Circle circle;
	const shapes::Shape *volatile shape = &circle;

	try {
		shape->draw(argc > 1 ? std::atol(argv[1]) : 0);
	} catch (const std::runtime_error &) {
		return 0;
	}
	return 1;
}
