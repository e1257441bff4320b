package org.mxcore.scala

class SymbolSuite extends LeakFreeSuite {
  private def data = Symbol.variable("data")

  check("inputs that are left out become variables, whose shapes are inferred") {
    val convolved = Symbol.convolution(data, kernel = Seq(3, 3), numFilter = 8, stride = Seq(2, 2), name = "conv")
    val network = Symbol.batchNorm(convolved, name = "norm")
    assertEquals(network.argumentNames, Vector("data", "conv_weight", "conv_bias", "norm_gamma", "norm_beta"))
    assertEquals(network.auxiliaryNames, Vector("norm_moving_mean", "norm_moving_var"))
    val shapes = network.inferShapes("data" -> Shape(1, 3, 9, 7))
    assertEquals(shapes.variables("conv_weight"), Shape(8, 3, 3, 3))
    assertEquals(shapes.outputs, Seq(Some(Shape(1, 8, 4, 3))))
    assertEquals(network.internals("conv_output").name, Some("conv"))
  }

  check("what inference cannot know is absent") {
    assertEquals(Symbol.relu(data).inferShapes(), InferredShapes(Map.empty, Seq(None)))
  }

  check("a later input can be given without an earlier one") {
    val layer = Symbol.fullyConnected(data, numHidden = 2, bias = Some(Symbol.variable("shared")), name = "fc")
    assertEquals(layer.argumentNames, Vector("data", "fc_weight", "shared"))
    assertEquals(Symbol.fullyConnected(data, 2, "fc", noBias = true).argumentNames, Vector("data", "fc_weight"))
    assertEquals(Symbol.leakyRelu(Symbol.softmax(data)).argumentNames, Vector("data"))
  }

  check("an input that the options do not ask for leaves no gap") {
    val lengths = Some(Symbol.variable("lengths"))
    def recurrent(mode: String) = Symbol
      .rnn(
        data,
        stateSize = 2,
        numLayers = 1,
        mode = mode,
        name = "r",
        sequenceLength = lengths,
        useSequenceLength = true
      )
      .argumentNames
    assertEquals(recurrent("gru"), Vector("data", "r_parameters", "r_state", "lengths"))
    assertEquals(recurrent("lstm"), Vector("data", "r_parameters", "r_state", "r_state_cell", "lengths"))
    val loss = Symbol.ctcLoss(data, Symbol.variable("label"), labelLengths = lengths, useLabelLengths = true)
    assertEquals(loss.argumentNames, Vector("data", "label", "lengths"))
    assertEquals(Symbol.sequenceLast(data).argumentNames, Vector("data"))
  }

  check("only options that differ from their defaults are saved") {
    val pooled = Symbol.pooling(data, kernel = Seq(2, 2), poolType = "max", countIncludePad = Some(false))
    assertEquals(
      Symbol.fromJson(pooled.toJson).attributes.toMap,
      Map("kernel" -> "(2, 2)", "count_include_pad" -> "False")
    )
  }

  test("a layer with weights does not compile without its size or a name") {
    assert(compileErrors("""Symbol.fullyConnected(Symbol.variable("x"), name = "fc")""").contains("numHidden"))
    assert(
      compileErrors("""Symbol.fullyConnected(Symbol.variable("x"), numHidden = 2)""").contains("value parameter name")
    )
  }

  check("an executor differentiates arithmetic") {
    val (x, y) = (Symbol.variable("x"), Symbol.variable("y"))
    val values = Map("x" -> floats(1, 2), "y" -> floats(3, 4))
    val executor = Executor(x * x * y + (1 - y), values, gradients = Seq("x"), summedGradients = Seq("y"))
    for (_ <- 1 to 2) {
      executor.forward(training = true)
      executor.backward(floats(1, 1))
    }
    assertValues(executor.outputs().head, 1, 13)
    assertValues(executor.gradients().apply("x"), 6, 16)
    assertValues(executor.gradients().apply("y"), 0, 6)
  }

  check("graphs are grouped, substituted and reshaped") {
    val doubled = (data * 2).substitute("data" -> (Symbol.variable("x") + 1))
    val executor = Executor(Symbol.group(doubled, -doubled), shapes = Map("x" -> Shape(1)))
    executor.reshape("x" -> Shape(2))
    executor.values().head := Array(1f, 2f)
    executor.forward()
    assertEquals(executor.outputs().map(_.toArray[Int].toSeq), Vector(Seq(4, 6), Seq(-4, -6)))
  }

  check("a name that is given twice is refused") {
    val fault = intercept[IllegalArgumentException](data.inferShapes("data" -> Shape(1), "data" -> Shape(2)))
    assert(fault.getMessage.contains("\"data\" is given twice"))
  }
}
